if(NOT LAMINA_KOKKOS OR NOT LAMINA_OPENCL)
  return()
endif()

set(LAMINA_FUZZ_BATCHES "0+12" CACHE STRING "The layers of fuzz_kokkos: a list of what fuzz_print takes")

add_library(fuzz_support STATIC blocks.cpp calls.cpp chains.cpp differences.cpp differentiable.cpp error_bounds.cpp
                                expressions.cpp generate.cpp gradient_trial.cpp recipe.cpp respell.cpp trial.cpp)
target_link_libraries(fuzz_support PUBLIC test_support)
set_target_properties(fuzz_support PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_executable(fuzz_print print_main.cpp)
add_executable(fuzz_opencl opencl_main.cpp)
add_executable(fuzz_respellings respell_main.cpp)
add_executable(fuzz_gradients gradients_main.cpp)
add_executable(fuzz_kokkos kokkos_main.cpp)
target_link_libraries(fuzz_print PRIVATE fuzz_support)
target_link_libraries(fuzz_opencl PRIVATE fuzz_support)
target_link_libraries(fuzz_respellings PRIVATE fuzz_support)
target_link_libraries(fuzz_gradients PRIVATE fuzz_support)
target_link_libraries(fuzz_kokkos PRIVATE fuzz_support lamina::kokkos)

foreach(batch IN LISTS LAMINA_FUZZ_BATCHES)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/layers_${batch}.cpp)
  add_custom_command(OUTPUT ${source} COMMAND fuzz_print ${source} ${batch} DEPENDS fuzz_print)
  target_sources(fuzz_kokkos PRIVATE ${source})
endforeach()

lamina_add_test_command(fuzz_kokkos fuzz_kokkos)
lamina_add_test_command(fuzz_opencl fuzz_opencl 0 12)
lamina_add_test_command(fuzz_respellings fuzz_respellings 0 30)
lamina_add_test_command(fuzz_gradients fuzz_gradients 0 60)
lamina_add_test_command(fuzz_gradients_on_opencl fuzz_gradients 1 2 --opencl)
