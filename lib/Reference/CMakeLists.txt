ck_library(CKReference Compare.cpp Lowering.cpp Precision.cpp Reference.cpp LINK CKRuntime MLIR LLVM)
