if(NOT LAMINA_KOKKOS)
  return()
endif()
lamina_add_test(contraction_test SOURCES float_test.cpp integer_test.cpp narrow_test.cpp pack_test.cpp
                LIBRARIES lamina::kokkos)
