ck_mlir_library(CKTuner Tuner.cpp LINK CKCompiler CKRunner)
