if(NOT LAMINA_KOKKOS OR NOT LAMINA_OPENCL)
  return()
endif()

file(GLOB lessons CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} [0-9]*.cpp)
add_executable(custom_layers main.cpp ${lessons})
target_link_libraries(custom_layers PRIVATE lamina::kokkos lamina::opencl)
set_target_properties(custom_layers PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

foreach(lesson IN LISTS lessons)
  string(REGEX MATCH "^([0-9]+)_[a-z0-9_]*" name ${lesson})
  lamina_add_test_command(lesson_${name} custom_layers ${CMAKE_MATCH_1})
  if(LAMINA_BUILD_TESTS)
    set_tests_properties(lesson_${name} PROPERTIES FAIL_REGULAR_EXPRESSION "no OpenCL device")
  endif()
endforeach()

# Without OpenCL's drivers, which need more. The environment is on that stack too, so it is emptied.
if(NOT LAMINA_SANITIZE)
  lamina_add_test_command(lessons_on_a_small_stack env -i OCL_ICD_VENDORS=${CMAKE_CURRENT_SOURCE_DIR} OMP_STACKSIZE=64K
                          /bin/sh -c "ulimit -s 64 && exec \"$0\"" $<TARGET_FILE:custom_layers>)
endif()
