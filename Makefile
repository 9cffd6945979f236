# The front door. CMake does the building; see the README.

BUILD ?= build
PREFIX ?= /usr/local
DURATION ?= 600
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: all test demo install package platforms soak lint format clean

all:
	@scripts/need --check build
	@test -f $(BUILD)/CMakeCache.txt || cmake -S . -B $(BUILD)
	@cmake --build $(BUILD) -j $(JOBS)

test:
	@scripts/need build tool test
	@cmake -S . -B $(BUILD) -DCROFT_TESTS=ON
	@cmake --build $(BUILD) -j $(JOBS)
	@cd $(BUILD) && ctest --output-on-failure -j $(JOBS)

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
	@cmake -S . -B $(BUILD) -DCROFT_TESTS=ON
	@cmake --build $(BUILD) -j $(JOBS) --target soak_programs
	@scripts/soak $(BUILD) $(DURATION)

lint:
	@scripts/need build tool test lint
	@scripts/lint $(BUILD)

format:
	@git ls-files -z '*.[ch]' '*.cc' '*.hpp' | xargs -0 clang-format -i

clean:
	rm -rf $(BUILD)
