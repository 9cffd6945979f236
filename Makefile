# The front door. CMake does the building; see the README.

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

# The tests have a build of their own, with assertions on, so that $(BUILD) stays fit to measure.
TEST_BUILD ?= $(BUILD)/test
TEST_OPTIONS = -DCROFT_TESTS=ON -DCROFT_ASSERTIONS=ON

# CMake writes this when it lacks something that the command needs.
LEFT_OUT = $(BUILD)/command-left-out.txt
SAY_WHAT_WAS_LEFT_OUT = ! test -f $(LEFT_OUT) || cat $(LEFT_OUT) >&2

.PHONY: all compile whole test demo install package software platforms soak service-soak lint format clean

all: compile
	@$(SAY_WHAT_WAS_LEFT_OUT)

compile:
	@scripts/need --check build
	@test -f $(BUILD)/cmake_install.cmake -a ! -f $(LEFT_OUT) || cmake -S . -B $(BUILD)
	@cmake --build $(BUILD) -j $(JOBS)

# The same, but without the command it is an error.
whole: all
	@test ! -f $(LEFT_OUT)

test:
	@scripts/need build tool test
	@cmake -S . -B $(TEST_BUILD) $(TEST_OPTIONS)
	@cmake --build $(TEST_BUILD) -j $(JOBS)
	@cd $(TEST_BUILD) && ctest --output-on-failure -j $(JOBS)
	@scripts/skipped $(TEST_BUILD)

demo:
	@scripts/need build tool demo
	@$(MAKE) whole
	@scripts/demo $(BUILD)

install: compile
	@DESTDIR='$(DESTDIR)' cmake --install $(BUILD) --prefix '$(PREFIX)'
	@$(SAY_WHAT_WAS_LEFT_OUT)

package:
	@scripts/need build tool package
	@$(MAKE) whole
	@cd $(BUILD) && umask 022 && cpack

software:
	@scripts/need build tool software
	@$(MAKE) whole
	@tests/software/run --install --build $(BUILD) $(if $(ON),--on $(ON)) $(ONLY)

platforms:
	@BUILD=$(BUILD) JOBS=$(JOBS) scripts/platforms

soak:
	@scripts/need build tool test
	@cmake -S . -B $(TEST_BUILD) $(TEST_OPTIONS)
	@cmake --build $(TEST_BUILD) -j $(JOBS) --target soak_programs
	@scripts/soak $(TEST_BUILD) $(or $(DURATION),600)

service-soak:
	@scripts/need build tool service
	@$(MAKE) whole
	@scripts/service-soak $(BUILD) $(or $(DURATION),30m)

lint:
	@scripts/need build tool test lint
	@scripts/lint $(TEST_BUILD)

format:
	@git ls-files -z '*.[ch]' '*.cc' '*.hpp' | xargs -0 clang-format -i

clean:
	rm -rf $(BUILD)
