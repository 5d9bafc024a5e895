ck_library(CKCodeObject Bundle.cpp CodeObject.cpp Expr.cpp LaunchPlan.cpp Link.cpp Metadata.cpp)
