ck_mlir_library(CKCompiler Backend.cpp Compiler.cpp EmitBinary.cpp PlanLaunches.cpp
  LINK CKCodeObject CKLinalgToCK CKToLanes CKTransforms)
