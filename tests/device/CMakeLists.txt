if(NOT LAMINA_KOKKOS)
  return()
endif()

lamina_add_test(device_test SOURCES cells_test.cpp operations_test.cpp LIBRARIES lamina::kokkos OWN_MAIN)
set_target_properties(device_test PROPERTIES UNITY_BUILD ON)
