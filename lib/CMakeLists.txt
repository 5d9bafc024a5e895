add_subdirectory(Target)
add_subdirectory(CodeObject)
add_subdirectory(Runtime)
add_subdirectory(Simulator)

if(CK_ENABLE_COMPILER)
  add_subdirectory(Reference)
endif()
