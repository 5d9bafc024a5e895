ck_library(CKTarget Chip.cpp Lds.cpp MatrixInstruction.cpp ProductLayout.cpp LINK CKLayout)
