ck_library(CKTarget Chip.cpp)
