# conda env create -f environment.yml, from this folder
name: artic3d
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - torch==2.13.0
      - --editable .
