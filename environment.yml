# micromamba create -f environment.yml && micromamba run -n flowps flowps book
# conda supplies the interpreter. pip installs the library versions that `make` installs, some of
# which conda-forge lacks.
name: flowps
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[book]
      - jupyterlab
