ck_library(CKCodeObject CodeObject.cpp Expr.cpp LaunchPlan.cpp Link.cpp Metadata.cpp)
