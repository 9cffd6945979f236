croft_test(pages_test SOURCES pages_test.c LIBRARIES croft_pages)
croft_test(text_test SOURCES text_test.c LIBRARIES croft_os)
croft_test(filter_test SOURCES filter_test.c LIBRARIES croft_os)
