# The front door. CMake does the building; see the README.

BUILD ?= build
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: all test demo lint format clean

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

lint:
	@scripts/need build tool test lint
	@scripts/lint $(BUILD)

format:
	@git ls-files -z '*.[ch]' '*.cc' '*.hpp' | xargs -0 clang-format -i

clean:
	rm -rf $(BUILD)
