PYTHON ?= $(shell command -v python$(file < .python-version) || echo python3)
PIP = -m pip install --quiet --disable-pip-version-check

.PHONY: demo test test-ros test-oldest test-gpu lint setup weights

demo: .venv/base-installed
	.venv/bin/vehicle-keypoints demo

test: setup
	OMP_NUM_THREADS=1 .venv/bin/python -m pytest --ignore test/ros --numprocesses 2 --dist loadfile
	$(MAKE) --no-print-directory test-ros

# These tests move into a network namespace, so DDS stays on this machine.
test-ros: .venv-ros/installed
	.venv-ros/bin/python -m pytest test/ros

# What runs on the car, on the oldest Python, NumPy, SciPy and OpenCV that are supported.
test-oldest: .venv-oldest/installed
	.venv-oldest/bin/python -m pytest test/core test/messages test/test_pipeline.py

test-gpu: .venv/extras-installed
	.venv/bin/python -c "import torch; assert torch.cuda.is_available(), 'torch finds no CUDA GPU'"
	.venv/bin/python -m pytest test/backends
	.venv/bin/python benchmarks/pipeline.py --backend tensorrt
	.venv/bin/python benchmarks/pipeline.py --backend torch

# The model card names the data. A second call resumes.
weights: SHELL = bash
weights: TRAIN = .venv/bin/vehicle-keypoints-train
weights: .venv/extras-installed
	for name in detector keypoints keypoints_veto; do $(TRAIN) fit $$name --output runs/$$name || exit; done
	$(TRAIN) export runs/{detector,keypoints_veto}/last.safetensors --output runs/first --overwrite
	for name in detector_broad keypoints_broad; do $(TRAIN) fit $$name --output runs/$$name || exit; done
	$(TRAIN) export runs/{detector,keypoints}_broad/last.safetensors --output vehicle_keypoints/weights --overwrite

lint: .venv/extras-installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

setup: .venv/extras-installed .venv-ros/installed

.venv/base-installed: setup.py
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python $(PIP) --editable .
	touch $@

.venv/extras-installed: .venv/base-installed test/requirements.txt
	.venv/bin/python $(PIP) --no-compile --editable ".[train,tensorrt,bench,fleet]" -r test/requirements.txt
	touch $@

# After the base install, since both write the package's metadata.
.venv-ros/installed: setup.py test/ros/make_env.py | .venv/base-installed
	$(PYTHON) test/ros/make_env.py .venv-ros
	touch $@

.venv-oldest/installed: setup.py test/oldest.txt | .venv/base-installed
	PYENV_VERSION=3.10 python3.10 -m venv .venv-oldest
	.venv-oldest/bin/python $(PIP) --no-compile --editable . -r test/oldest.txt
	touch $@
