if(NOT LAMINA_OPENCL)
  return()
endif()

lamina_add_test(opencl_contraction_test SOURCES contraction_test.cpp pipeline_test.cpp LIBRARIES lamina::opencl)
# The emitter is compiled once for both files.
set_target_properties(opencl_contraction_test PROPERTIES UNITY_BUILD ON)
