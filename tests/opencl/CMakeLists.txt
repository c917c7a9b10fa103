if(NOT LAMINA_KOKKOS OR NOT LAMINA_OPENCL)
  return()
endif()

# The time goes into the driver, and the emitter is compiled once for all the files.
add_compile_options(-O0)

add_executable(opencl_global_kernel global_kernel.cpp)
target_include_directories(opencl_global_kernel PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(opencl_global_kernel PRIVATE lamina::opencl)

# Unlike the other tests, this one needs PoCL to vectorise.
add_executable(opencl_unmasked_traps unmasked_traps.cpp)
target_include_directories(opencl_unmasked_traps PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(opencl_unmasked_traps PRIVATE lamina::opencl)
# It sees PoCL alone, since other drivers may trap as they are loaded.
find_file(LAMINA_POCL_ICD pocl.icd PATHS /etc/OpenCL/vendors NO_DEFAULT_PATH)
if(LAMINA_POCL_ICD)
  file(COPY ${LAMINA_POCL_ICD} DESTINATION pocl)
  lamina_add_test_command(opencl_unmasked_traps opencl_unmasked_traps)
  set_property(TEST opencl_unmasked_traps APPEND PROPERTY ENVIRONMENT LAMINA_TEST_DEVICE=cpu
               OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR}/pocl/)
else()
  lamina_skip("the test of floating-point traps" PoCL)
endif()

add_library(opencl_mistakes_corrected OBJECT mistakes.cpp)
target_link_libraries(opencl_mistakes_corrected PRIVATE lamina::opencl)
set(includes "$<JOIN:$<TARGET_PROPERTY:opencl_mistakes_corrected,INCLUDE_DIRECTORIES>,$<SEMICOLON>-I>")
lamina_add_test_command(opencl_mistakes ${CMAKE_COMMAND}
                        "-DCOMPILE=${CMAKE_CXX_COMPILER}$<SEMICOLON>-std=c++20$<SEMICOLON>-I${includes}"
                        -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp
                        -P ${PROJECT_SOURCE_DIR}/tests/mistakes/expect_errors.cmake)

lamina_add_test(opencl_test SOURCES arguments_test.cpp cache_test.cpp chains_test.cpp explain_test.cpp faults_test.cpp
                                    forms_test.cpp growth_test.cpp kernel_test.cpp loop_limit_test.cpp patches_test.cpp
                                    blocks_test.cpp byte_dots_test.cpp ordered_test.cpp source_test.cpp
                                    variants_test.cpp warps_test.cpp
                LIBRARIES test_support lamina::opencl ${CMAKE_DL_LIBS})
target_compile_definitions(opencl_test PRIVATE LAMINA_GLOBAL_KERNEL="$<TARGET_FILE:opencl_global_kernel>")
set_target_properties(opencl_test PROPERTIES UNITY_BUILD ON)
add_dependencies(opencl_test opencl_global_kernel)
