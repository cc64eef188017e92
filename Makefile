# Each target sets up what it needs in .venv. Only the metal, image and cluster tests need root.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := $(BIN)/pytest $(PYTEST_FLAGS)
QUICK := tests --ignore=tests/services --ignore=tests/metal --ignore=tests/netbox --numprocesses=4 --dist=worksteal

# Without bytecode, each of the many processes that the tests start takes twice as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-exhaustive test-postgresql test-services test-metal test-metal-all test-images test-cluster test-control-planes test-netbox chaos lint docs etc bench

demo: .venv/has-base
	$(BIN)/drydock rehearse drydock/examples/two-racks.yaml

test: .venv/has-test
	$(PYTEST) $(QUICK) -m 'not slow and not exhaustive'
	@echo "Left to make test-slow and make test-exhaustive: the longer end-to-end tests, such as those through MAAS."

test-slow: .venv/has-test
	$(PYTEST) $(QUICK) -m 'slow and not exhaustive'

test-exhaustive: .venv/has-test
	$(PYTEST) $(QUICK) -m exhaustive

test-postgresql: .venv/has-test
	$(PYTEST) $(QUICK) -m 'not exhaustive' --database=postgresql

test-services: .venv/has-test .venv/has-browser .venv/has-metal .venv/keystone/ready .venv/airflow/ready .venv/importers/ready .venv/readers/ready
	PATH="$$PATH:$(CURDIR)/.venv/importers/bin" $(PYTEST) tests/services --numprocesses=2 --dist=loadfile

test-metal: .venv/has-test .venv/has-metal
	$(PYTEST) tests/metal/test_install.py

test-metal-all: .venv/has-test .venv/has-metal
	$(PYTEST) tests/metal --ignore=tests/metal/test_cluster.py --ignore=tests/metal/test_control_planes.py --ignore=tests/metal/images

test-images: .venv/has-test .venv/has-metal
	$(PYTEST) tests/metal/images

test-cluster: .venv/has-test .venv/has-metal
	$(PYTEST) tests/metal/test_cluster.py --capture=no

test-control-planes: .venv/has-test
	$(PYTEST) tests/metal/test_control_planes.py --capture=no --exitfirst

test-netbox: .venv/has-test .venv/netbox/ready
	$(PYTEST) tests/netbox

chaos: .venv/has-test
	$(BIN)/python -m tests.chaos $(CHAOS_FLAGS)

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-docs
	$(BIN)/mkdocs build --strict

etc: .venv/has-base
	$(BIN)/oslo-config-generator --namespace drydock --namespace oslo.policy --wrap-width 100 \
		--output-file etc/drydock.conf.sample
	$(BIN)/oslopolicy-sample-generator --namespace drydock --output-file etc/policy.yaml

bench: .venv/has-test .venv/has-browser .venv/has-bench
	$(BIN)/python -m benchmarks.validation
	$(BIN)/python -m benchmarks.importing
	$(BIN)/python -m benchmarks.web_page
	$(BIN)/python -m benchmarks.probe
	$(BIN)/python -m benchmarks.whole_disk
	$(BIN)/python -m benchmarks.engine

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[$*]'
	touch $@

# These two bring many packages of their own, so each gets an environment to itself.
# Little of either is ever imported, and compiling all of it would take minutes.
.venv/keystone/ready: | $(BIN)/pip
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile keystone==30.0.0 gunicorn
	touch $@

.venv/airflow/ready: pyproject.toml | $(BIN)/pip
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile apache-airflow==3.3.2 --editable '.[airflow]'
	touch $@

.venv/importers/ready: | $(BIN)/pip
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check ansible-core==2.19.15 kubemarine==0.54.0
	touch $@

# Unpacked and not installed, so that neither cloud-init nor Ignition ever runs on this machine as it boots.
.venv/readers/ready: | $(BIN)/pip
	mkdir -p $(@D)
	cd $(@D) && apt-get download -qq cloud-init ignition $(addprefix python3-,attr configobj json-pointer jsonpatch jsonschema pyrsistent six)
	cd $(@D) && for package in *.deb; do dpkg -x $$package . && rm $$package; done && ln -sfn usr/bin bin
	touch $@

# NetBox needs Python 3.12 and Redis. One of its packages is compiled, with gcc and PostgreSQL's pg_config.
.venv/netbox/ready: | $(BIN)/pip
	micromamba create --yes --quiet --prefix $(CURDIR)/$(@D) --channel conda-forge python=3.12 pip redis-server
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile netbox==4.7.3
	touch $@
