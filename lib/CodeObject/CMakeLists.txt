ck_library(CKCodeObject CodeObject.cpp Expr.cpp LaunchPlan.cpp Metadata.cpp)
