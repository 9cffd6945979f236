# A project that asks for libgc's own package, and knows nothing of Croft.
cmake_minimum_required(VERSION 3.18)
project(client C)

find_package(BDWgc 8.2 REQUIRED)
add_executable(corded ../corded.c)
target_link_libraries(corded BDWgc::cord BDWgc::gc)
