# The front door. CMake does the building; see the README.

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

# The tests have a build of their own, with assertions on, so that $(BUILD) stays fit to measure.
TEST_BUILD ?= $(BUILD)/test
TEST_OPTIONS = -DCROFT_TESTS=ON -DCROFT_ASSERTIONS=ON

.PHONY: all test demo install package platforms soak service-soak lint format clean

all:
	@scripts/need --check build
	@test -f $(BUILD)/CMakeCache.txt || cmake -S . -B $(BUILD)
	@cmake --build $(BUILD) -j $(JOBS)

test:
	@scripts/need build tool test
	@cmake -S . -B $(TEST_BUILD) $(TEST_OPTIONS)
	@cmake --build $(TEST_BUILD) -j $(JOBS)
	@cd $(TEST_BUILD) && ctest --output-on-failure -j $(JOBS)

demo:
	@scripts/need build tool demo
	@cmake -S . -B $(BUILD)
	@cmake --build $(BUILD) -j $(JOBS)
	@scripts/demo $(BUILD)

install: all
	@DESTDIR='$(DESTDIR)' cmake --install $(BUILD) --prefix '$(PREFIX)'

package:
	@scripts/need build tool package
	@cmake -S . -B $(BUILD)
	@cmake --build $(BUILD) -j $(JOBS)
	@cd $(BUILD) && cpack

platforms:
	@BUILD=$(BUILD) JOBS=$(JOBS) scripts/platforms

soak:
	@scripts/need build tool test
	@cmake -S . -B $(TEST_BUILD) $(TEST_OPTIONS)
	@cmake --build $(TEST_BUILD) -j $(JOBS) --target soak_programs
	@scripts/soak $(TEST_BUILD) $(or $(DURATION),600)

service-soak:
	@scripts/need build tool service
	@cmake -S . -B $(BUILD)
	@cmake --build $(BUILD) -j $(JOBS)
	@scripts/service-soak $(BUILD) $(or $(DURATION),30m)

lint:
	@scripts/need build tool test lint
	@scripts/lint $(TEST_BUILD)

format:
	@git ls-files -z '*.[ch]' '*.cc' '*.hpp' | xargs -0 clang-format -i

clean:
	rm -rf $(BUILD)
