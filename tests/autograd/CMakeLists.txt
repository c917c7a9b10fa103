if(NOT LAMINA_KOKKOS OR NOT LAMINA_OPENCL)
  return()
endif()

# A copy of a lesson finds this folder's lesson.hpp in place of the one beside it, and so compiles no emitter.
file(GLOB lessons CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/custom_layers/[0-9]*.cpp)
set(includes "")
foreach(lesson IN LISTS lessons)
  cmake_path(GET lesson STEM name)
  configure_file(${lesson} ${name}.inc COPYONLY)
  string(APPEND includes "#include \"${name}.inc\"\n")
endforeach()
file(CONFIGURE OUTPUT every_lesson.inc CONTENT "${includes}")

lamina_add_test(autograd_test SOURCES autograd_test.cpp recording.cpp LIBRARIES test_support)
target_include_directories(autograd_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(autograd_test PRIVATE RECORDING="${CMAKE_CURRENT_SOURCE_DIR}/recorded.txt")
target_compile_options(autograd_test PRIVATE -O0)
set_target_properties(autograd_test PROPERTIES UNITY_BUILD ON)
