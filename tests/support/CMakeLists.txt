if(NOT LAMINA_KOKKOS OR NOT LAMINA_OPENCL)
  return()
endif()

add_library(test_support STATIC array.cpp built_gradient.cpp built_layer.cpp emitters.cpp scheduled.cpp)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support PUBLIC lamina::core PRIVATE lamina::opencl)
set_target_properties(test_support PROPERTIES UNITY_BUILD ON)
