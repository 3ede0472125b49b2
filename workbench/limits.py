"""The largest inputs that the workbench accepts, each far above real use."""

FILE_BYTES = 4 * 2**30
ROWS = 50_000_000
COLUMNS = 5_000
TITLE_ROWS = 1_000
LAG = 10_000
EQUATION_DEPTH = 100
EQUATION_TERMS = 250
EQUATION_CHARACTERS = 200_000
