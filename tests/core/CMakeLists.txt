find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT DLPACK_INCLUDE_DIR)
  lamina_skip("the core tests" DLPack)
  return()
endif()

lamina_add_test(core_test SOURCES binding_test.cpp bundle_test.cpp canonical_test.cpp chain_test.cpp gradient_test.cpp
                interpreter_test.cpp ordered_test.cpp plan_test.cpp shapes_test.cpp views_test.cpp)
target_include_directories(core_test SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_compile_options(core_test PRIVATE -O0)
set_target_properties(core_test PROPERTIES UNITY_BUILD ON)
