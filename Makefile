# make demo [TRACE=FILE] [TRANSPORT=grpc] [FLAGS="--tokens-per-rank 8"]
BUILD ?= build
TRANSPORT ?= shm
export TRACE

.PHONY: all demo test torch-test bench lint gpu-check clean configure

all: configure
	@cmake --build $(BUILD) --target tempod tempoctl tempod_client tempod_grpc

demo: configure
	@cmake --build $(BUILD) --target tempod-demo
	@$(BUILD)/bin/tempod-demo --transport $(TRANSPORT) $${TRACE:+--trace "$$TRACE"} $(FLAGS)

test: configure
	@cmake --build $(BUILD)
	@ctest --test-dir $(BUILD) --output-on-failure --no-tests=error

torch-test: configure
	@scripts/python-env $(BUILD)/venv -r tests/python/requirements.txt
	@cmake --build $(BUILD) --target tempoctl
	@TEMPOCTL=$(BUILD)/bin/tempoctl $(BUILD)/venv/bin/python -m pytest

bench: configure
	@scripts/bench $(BUILD)

lint: configure
	@scripts/lint $(BUILD)

gpu-check:
	@scripts/gpu-check $(BUILD)-gpu

clean:
	rm -rf $(BUILD) $(BUILD)-gpu

configure:
	@scripts/install-packages g++ cmake ninja-build pkg-config libgrpc++-dev libprotobuf-dev \
	  protobuf-compiler protobuf-compiler-grpc libspdlog-dev libfmt-dev libcli11-dev \
	  libtomlplusplus-dev nlohmann-json3-dev libyaml-cpp-dev libcsv-dev libzip-dev catch2
	@test -f $(BUILD)/build.ninja -a -z "$(CMAKE_FLAGS)" || cmake -B $(BUILD) -G Ninja $(CMAKE_FLAGS)
