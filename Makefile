PREFIX ?= /usr/local
PYTHON ?= python3
FUZZ_SECONDS ?= 600
BENCHMARKS ?= overhead builds reader loading growth threads memory auto

TOOLS := .tools
VENV := $(TOOLS)/venv
PROGRAM = $(or $(CARGO_TARGET_DIR),target)/$(shell rustc --print host-tuple)/release/nvcc-shim
# The commits of the earlier releases.
COMMIT_released := 2f29451
COMMIT_released-0.2 := ed8407c
COMMIT_released-0.3 := d906b73
COMMIT_released-0.4 := 5751dea
RELEASES := $(TOOLS)/released.done $(patsubst %,$(TOOLS)/released-%.done,0.2 0.3 0.4)
OLDER_TOOLKITS := $(TOOLS)/cuda-12.9.done $(TOOLS)/cuda-12.0.done
OLDER_CMAKES := $(TOOLS)/cmake-3.18.4.post1.done $(TOOLS)/cmake-3.22.6.done $(TOOLS)/cmake-3.25.2.done
PYTORCHES := $(TOOLS)/torch-2.8.0.done $(TOOLS)/torch-2.11.0.done
OLDER_EASYBUILDS := $(TOOLS)/easybuild-4.9.4.done $(TOOLS)/easybuild-5.2.0.done

# Either would replace the flags in .cargo/config.toml, and silently give a dynamic binary.
unexport RUSTFLAGS CARGO_ENCODED_RUSTFLAGS

.PHONY: build install wheel demo test test-system test-all test-release test-large test-installs test-dist gpu-programs test-gpu test-arm differential promise fuzz bench lint

build:
	cargo build --release --locked

install: build
	install -D "$(PROGRAM)" "$(DESTDIR)$(PREFIX)/bin/nvcc-shim"
	"$(PROGRAM)" manual "$(DESTDIR)$(PREFIX)"

# maturin packs what lies in nvcc-shim.data.
wheel: build $(TOOLS)/python-all.done
	rm -rf nvcc-shim.data dist/nvcc_shim-*.whl
	"$(PROGRAM)" manual nvcc-shim.data/data
	$(VENV)/bin/maturin build --release --out dist

demo: build $(TOOLS)/python.done
	@tools/demo.sh "$(PROGRAM)" $(TOOLS)/cuda-13

test: $(TOOLS)/python.done
	cargo test --locked

# The rest: the slow tests, the older toolkits, and what needs caches, Lmod, EasyBuild or NVIDIA's wheels.
test-system: wheel $(TOOLS)/python-all.done $(OLDER_TOOLKITS) $(TOOLS)/caches.done $(TOOLS)/vendor.done \
		$(TOOLS)/new-sccache.done $(TOOLS)/nvtx.done $(RELEASES) $(TOOLS)/rattler.done $(TOOLS)/old-ccache.done $(OLDER_EASYBUILDS) $(OLDER_CMAKES)
	cargo test --locked --test wrapper -- --ignored
	TEST_TOOLKITS="12.9 12.0" cargo test --locked --test wrapper -- --include-ignored each_toolkit differential
	cargo test --locked --test system

test-all: test test-system

# The two routes of cargo install, each of which compiles everything again.
test-release: $(TOOLS)/python.done
	cargo test --locked --test system -- --ignored packages::

# The cases of --nvcc=auto that fetch gigabytes.
test-large: $(TOOLS)/python.done $(PYTORCHES)
	cargo test --locked --test system -- --ignored large:: old_sources::

# audit beside Python, on sound and broken installs of published packages.
test-installs: build $(PYTORCHES)
	$(PYTHON) wrapper-tests/installs/check.py "$(PROGRAM)" $(TOOLS)

test-dist: $(TOOLS)/python.done $(TOOLS)/cuda-12.9.done $(TOOLS)/new-sccache.done
	cargo test --locked --test system -- --ignored distributed::

gpu-programs: build $(TOOLS)/python.done $(TOOLS)/cuda-12.9.done
	$(PYTHON) wrapper-tests/gpu/driver_cases.py "$(PROGRAM)" $(TOOLS) $(TOOLS)/gpu-programs

test-gpu: build gpu-programs
	$(PYTHON) wrapper-tests/gpu/test_gpu.py "$(PROGRAM)" $(TOOLS)/gpu-programs

differential: $(TOOLS)/python.done $(OLDER_TOOLKITS)
	TEST_TOOLKITS="13 12.9 12.0" TEST_CASES=6667 cargo test --locked --test wrapper -- --nocapture nvcc_sees_the_planned

test-arm: $(TOOLS)/python.done
	tools/test-arm.sh $(TOOLS)/cuda-13

promise: build $(TOOLS)/python.done $(TOOLS)/cuda-12.9.done
	PATH="$(CURDIR)/$(TOOLS)/cuda-13/bin:$$PATH" $(PYTHON) wrapper-tests/promise/check.py "$(PROGRAM)" 500 $(TOOLS)/cuda-12.9/bin/nvcc

fuzz: build $(TOOLS)/python.done $(TOOLS)/cuda-12.9.done
	fuzz/seed.sh "$(PROGRAM)" "$(CURDIR)/$(TOOLS)/cuda-13/bin/nvcc" "$(CURDIR)/$(TOOLS)/cuda-12.9/bin/nvcc"
	for target in $$(cargo fuzz list); do \
		cargo fuzz run -s none -O -a $$target -- -max_total_time=$(FUZZ_SECONDS) -timeout=10 -rss_limit_mb=1024 || exit; \
	done

bench: build $(TOOLS)/python.done $(TOOLS)/vendor.done $(TOOLS)/torch-2.11.0.done
	status=0; for benchmark in $(BENCHMARKS); do \
		PATH="$$PATH:$(CURDIR)/$(TOOLS)/caches/bin" $(PYTHON) bench/$$benchmark.py "$(PROGRAM)" $(TOOLS) || status=1; \
	done; exit $$status

lint: $(TOOLS)/python-all.done $(TOOLS)/actionlint.done
	cargo fmt --check
	rustfmt --edition 2024 --check preload/intercept.rs
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --test system -- -D warnings
	cd fuzz && cargo fmt --check && cargo clippy --locked -- -D warnings
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(TOOLS)/actionlint/bin/actionlint

$(TOOLS)/python.done: tools/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	ln -sfn "$$(cd $(TOOLS) && echo venv/lib/python*/site-packages/nvidia/cu13)" $(TOOLS)/cuda-13
	touch $@

$(TOOLS)/python-all.done: tools/requirements-all.txt $(TOOLS)/python.done
	$(VENV)/bin/pip install --quiet -r $<
	touch $@

$(TOOLS)/vendor.done: tools/vendor-wheels.txt $(TOOLS)/python.done
	rm -rf $(TOOLS)/vendor
	$(VENV)/bin/pip download --quiet --no-deps --dest $(TOOLS)/vendor -r $<
	$(VENV)/bin/pip download --quiet --no-deps --dest $(TOOLS)/vendor --platform win_amd64 nvidia-curand-cu12==10.3.10.19
	for wheel in $(TOOLS)/vendor/*.whl; do $(PYTHON) -m zipfile -e $$wheel $(TOOLS)/vendor/unpacked || exit; done
	touch $@

$(OLDER_EASYBUILDS): $(TOOLS)/easybuild-%.done:
	$(PYTHON) -m venv $(TOOLS)/easybuild-$*
	$(TOOLS)/easybuild-$*/bin/pip install --quiet easybuild-framework==$* easybuild-easyblocks==$*
	touch $@

$(PYTORCHES): $(TOOLS)/torch-%.done:
	$(PYTHON) -m venv $(TOOLS)/torch-$*
	$(TOOLS)/torch-$*/bin/pip install --quiet --no-compile torch==$* setuptools==80.9.0 ninja==1.13.0
	touch $@

$(OLDER_CMAKES): $(TOOLS)/cmake-%.done: $(TOOLS)/python.done
	$(VENV)/bin/pip install --quiet --upgrade --target $(TOOLS)/cmake-$* cmake==$*
	touch $@

$(TOOLS)/nvtx.done: $(TOOLS)/python.done
	$(VENV)/bin/pip install --quiet --upgrade --target $(TOOLS)/nvtx nvidia-nvtx==13.0.85
	touch $@

$(TOOLS)/new-sccache.done: $(TOOLS)/python.done
	$(VENV)/bin/pip install --quiet --upgrade --target $(TOOLS)/new-sccache sccache==0.16.0
	touch $@

# One directory of build products serves all, as they have mostly the same dependencies.
$(RELEASES): $(TOOLS)/%.done:
	rm -rf $(TOOLS)/$* $(TOOLS)/$*-source && mkdir -p $(TOOLS)/$*-source
	git archive $(COMMIT_$*) | tar -x -m -C $(TOOLS)/$*-source
	cd $(TOOLS)/$*-source && CARGO_PROFILE_DEV_OPT_LEVEL=0 \
		cargo install --quiet --locked --debug --path . --root ../$* --target-dir ../released-target
	rm -rf $(TOOLS)/$*-source
	touch $@

$(TOOLS)/%.done: tools/conda-%.txt
	@command -v micromamba >/dev/null || { echo "$@ needs micromamba on PATH: https://mamba.readthedocs.io" >&2; exit 1; }
	micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$(CURDIR)/$(TOOLS)/$*" --file $<
	touch $@
