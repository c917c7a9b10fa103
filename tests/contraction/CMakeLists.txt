if(NOT LAMINA_KOKKOS)
  return()
endif()
lamina_add_test(contraction_test SOURCES float_test.cpp integer_test.cpp narrow_test.cpp pack_test.cpp
                LIBRARIES lamina::kokkos)
# The engine is compiled once for these.
set_source_files_properties(float_test.cpp integer_test.cpp narrow_test.cpp PROPERTIES UNITY_GROUP engine)
set_target_properties(contraction_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
