ck_library(CKTarget Banks.cpp Chip.cpp MatrixInstruction.cpp ProductLayout.cpp LINK CKLayout)
