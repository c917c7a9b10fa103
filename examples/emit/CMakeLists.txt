find_package(CLI11 CONFIG QUIET)
if(NOT CLI11_FOUND)
  lamina_skip(lamina-emit CLI11)
  return()
endif()

set(LAMINA_EMIT_ACTIVATIONS identity CACHE STRING "The activations that lamina-emit is built with")

# These programs run for milliseconds, so compiling them quickly is what counts.
add_compile_options(-O0)

add_executable(lamina-emit main.cpp)
target_link_libraries(lamina-emit PRIVATE lamina::core CLI11::CLI11)
foreach(activation IN LISTS LAMINA_EMIT_ACTIVATIONS)
  add_library(emit_${activation} OBJECT catalogue.cpp)
  target_compile_definitions(emit_${activation} PRIVATE LAMINA_EMIT_ACTIVATION=${activation})
  target_link_libraries(emit_${activation} PRIVATE lamina::core)
  target_link_libraries(lamina-emit PRIVATE emit_${activation})
endforeach()
if(LAMINA_BUILD_TESTS)
  add_executable(staged_source ${PROJECT_SOURCE_DIR}/tests/opencl/staged_source.cpp)
  target_link_libraries(staged_source PRIVATE lamina::core)
endif()
lamina_add_test_command(emit_test ${PROJECT_SOURCE_DIR}/tests/opencl/emit_test.sh $<TARGET_FILE:lamina-emit>)

if(NOT LAMINA_OPENCL)
  return()
endif()
target_compile_definitions(lamina-emit PRIVATE LAMINA_EMIT_QUERIES_DEVICES)
target_link_libraries(lamina-emit PRIVATE lamina::opencl)

if(NOT LAMINA_BUILD_TESTS)
  return()
endif()
find_library(LAMINA_CJSON cjson)
if(NOT LAMINA_CJSON)
  lamina_skip(run-exported cJSON)
  return()
endif()
enable_language(C)
add_executable(run-exported run_exported.c)
# The inherited options are for the C++ compiler.
set_target_properties(run-exported PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra;-Wpedantic;-Wshadow" LINK_OPTIONS ""
                                              COMPILE_WARNING_AS_ERROR ${LAMINA_STRICT})
target_link_libraries(run-exported PRIVATE OpenCL::OpenCL ${LAMINA_CJSON})
add_executable(export_grouped ${PROJECT_SOURCE_DIR}/tests/opencl/export_grouped.cpp)
target_link_libraries(export_grouped PRIVATE lamina::core)
lamina_add_test_command(export_test python3 ${PROJECT_SOURCE_DIR}/tests/opencl/export_test.py
                        $<TARGET_FILE:lamina-emit> $<TARGET_FILE:run-exported> $<TARGET_FILE:export_grouped>)
