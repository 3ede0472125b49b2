# conda env create -f environment.yml && conda activate mogp-workbench && workbench lab
name: mogp-workbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  - pip:
      - --editable . # pyproject.toml is the one list of packages and their tested versions
