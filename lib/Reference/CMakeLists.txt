ck_library(CKReference Compare.cpp Lowering.cpp Precision.cpp Reference.cpp 
  LINK CKLinalgToCK CKRuntime MLIR LLVM)
