add_library(croft_classic STATIC bsd.c classic.c csri.c gnu.c lea.c)
set_target_properties(croft_classic PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(croft_classic PUBLIC ..)
target_link_libraries(croft_classic PRIVATE croft_strict)
