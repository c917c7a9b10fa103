if(NOT LAMINA_OPENCL)
  return()
endif()

lamina_add_test(opencl_contraction_test SOURCES contraction_test.cpp LIBRARIES lamina::opencl)
