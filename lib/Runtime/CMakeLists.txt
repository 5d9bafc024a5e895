ck_library(CKRuntime Array.cpp BufferLayout.cpp Call.cpp DeviceCall.cpp ElementType.cpp Executable.cpp
  Hip.cpp Npy.cpp
  LINK CKCodeObject ${CMAKE_DL_LIBS})
