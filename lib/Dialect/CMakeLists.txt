ck_library(CKDialect
  AttentionOps.cpp BackToBack.cpp Config.cpp ConfigText.cpp Dialect.cpp DiscardableAttributes.cpp
  Explain.cpp Fingerprint.cpp Fusion.cpp GroupOps.cpp Indexing.cpp KernelInputs.cpp KernelOps.cpp
  KernelSetup.cpp LaunchPlanAttr.cpp Passes.cpp PlanOps.cpp ReductionOps.cpp ScatterOps.cpp SortOps.cpp
  SparseOps.cpp Subnormals.cpp TileOps.cpp ViewOps.cpp
  LINK CKCodeObject CKTarget MLIR LLVM)
add_dependencies(CKDialect CKTableGen)
target_precompile_headers(CKDialect PRIVATE ${PROJECT_SOURCE_DIR}/cmake/MLIRHeaders.h)
