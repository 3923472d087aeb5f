# conda env create -f environment.yml, from this folder
name: artic3d
channels: [conda-forge]
dependencies:
  - python=3.14
  - cxx-compiler  # for xatlas, of which there is no build; the system then needs no compiler
  - pip
  - pip:
      - --editable .
