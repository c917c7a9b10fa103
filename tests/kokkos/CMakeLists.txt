if(NOT LAMINA_KOKKOS)
  return()
endif()

lamina_add_test(kokkos_patterns_test SOURCES simd_test.cpp patterns_test.cpp shortcuts_test.cpp ../support/array.cpp)
lamina_add_test(kokkos_runtime_test SOURCES blocks_test.cpp environment_test.cpp explain_test.cpp prepare_test.cpp
                                            runtime_test.cpp
                LIBRARIES lamina::kokkos OWN_MAIN)

# It takes lamina::kokkos for its OpenMP flags.
add_executable(lamina-sweep-floats sweep_floats.cpp)
target_link_libraries(lamina-sweep-floats PRIVATE lamina::kokkos)
lamina_add_test_command(sweep_floats lamina-sweep-floats 4099)

# The file compiles as it is, and must fail with a given message under each of these flags.
add_library(kokkos_mistakes_corrected OBJECT mistakes.cpp)
target_link_libraries(kokkos_mistakes_corrected PRIVATE lamina::kokkos)
target_compile_options(kokkos_mistakes_corrected PRIVATE -O0)
set(includes "$<TARGET_PROPERTY:kokkos_mistakes_corrected,INCLUDE_DIRECTORIES>")
foreach(mistake IN ITEMS "unreachable_view;-DWRONG;host cannot reach" "fast_math;-ffast-math;under -ffast-math"
                         "finite_math;-ffinite-math-only;under -ffinite-math-only"
                         "packed_bundle;-DPACKS_A_BUNDLE;not a bundle"
                         "prepared_temporary;-DPREPARES_A_TEMPORARY;refers to its arguments"
                         "unknown_replacement;-DREPLACES_A_STRANGER;no tensor or scalar of this name")
  list(POP_FRONT mistake name flag message)
  add_test(NAME kokkos_refuses_${name} COMMAND_EXPAND_LISTS
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fopenmp -include cstdint "-I$<JOIN:${includes},;-I>" ${flag}
                   -fsyntax-only -Wfatal-errors ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp)
  set_tests_properties(kokkos_refuses_${name} PROPERTIES PASS_REGULAR_EXPRESSION "error[^\n]*${message}")
endforeach()

# For the linter: .ci/steps/instruction-sets builds these with flags of its own.
add_library(kokkos_mixed_sources OBJECT EXCLUDE_FROM_ALL mixed_layers.cpp mixed_main.cpp)
target_link_libraries(kokkos_mixed_sources PRIVATE lamina::kokkos)
target_compile_definitions(kokkos_mixed_sources PRIVATE LAYERS_FUNCTION=baseline_layers)

# .ci/steps/compilers also builds it for every instruction set, with and without optimisation.
add_executable(every_kind every_kind.cpp ../support/array.cpp)
target_include_directories(every_kind PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(every_kind PRIVATE lamina::core)
lamina_cold_sources(every_kind.cpp)
lamina_add_test_command(every_kind every_kind)
