BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=

.PHONY: all configure demo test lint gpu-kit clean

all: configure
	cmake --build $(BUILD) -j $(JOBS) --target posegrad posegrad-bench

configure:
	@scripts/install-packages
	@cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) --log-level=WARNING $(CMAKE_FLAGS)

demo: all
	$(BUILD)/posegrad demo

test: configure
	cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

lint: configure
	BUILD=$(BUILD) scripts/lint

# The programs and their libraries, to carry to a GPU host that is offline. See docs/gpu.md.
gpu-kit: all
	scripts/pack-gpu-kit $(BUILD)

clean:
	rm -rf $(BUILD)
