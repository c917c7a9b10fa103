if(NOT LAMINA_KOKKOS OR NOT LAMINA_OPENCL)
  return()
endif()

# Nothing is inlined, so the linker has the most copies to choose from.
add_compile_options(-O0)

add_library(bad_calls_without_exceptions OBJECT bad_calls.cpp)
target_include_directories(bad_calls_without_exceptions PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(bad_calls_without_exceptions PRIVATE lamina::kokkos lamina::opencl)
target_compile_options(bad_calls_without_exceptions PRIVATE -fno-exceptions)

lamina_add_test(errors_test SOURCES bad_calls.cpp errors_test.cpp
                LIBRARIES bad_calls_without_exceptions lamina::kokkos lamina::opencl)
set_target_properties(errors_test PROPERTIES UNITY_BUILD ON)
