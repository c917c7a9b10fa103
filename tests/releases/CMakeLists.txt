# README.md says what is frozen here, and why.
set(release ${CMAKE_CURRENT_SOURCE_DIR}/20bac50)
add_compile_options(-O0)

lamina_add_test_command(releases_are_unchanged ${CMAKE_COMMAND} -E chdir ${CMAKE_CURRENT_SOURCE_DIR} sha256sum --check
                        --quiet SHA256SUMS)

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(DLPACK_INCLUDE_DIR)
  lamina_add_test(release_core_test SOURCES ${release}/language.cpp ${release}/stock_layers.cpp)
  target_include_directories(release_core_test SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
  set_target_properties(release_core_test PROPERTIES UNITY_BUILD ON)
else()
  lamina_skip(release_core_test DLPack)
endif()

if(LAMINA_KOKKOS)
  lamina_add_test(release_kokkos_test SOURCES ${release}/kokkos.cpp LIBRARIES lamina::kokkos)
endif()

if(NOT LAMINA_OPENCL)
  return()
endif()
lamina_add_test(release_opencl_test SOURCES ${release}/disk_cache.cpp ${release}/opencl.cpp ${release}/stored_tuning.cpp
                LIBRARIES lamina::opencl ${CMAKE_DL_LIBS})
target_compile_definitions(release_opencl_test PRIVATE RELEASE_FOLDER="${release}")
set_target_properties(release_opencl_test PROPERTIES UNITY_BUILD ON)

find_library(LAMINA_CJSON cjson)
if(NOT LAMINA_CJSON)
  lamina_skip(release_export_test cJSON)
  return()
endif()
enable_language(C)
add_executable(release_export ${release}/export.cpp)
target_link_libraries(release_export PRIVATE lamina::core)
add_executable(release_old_runner ${release}/run_exported.c)
# Built here as well, since the examples may be switched off.
add_executable(release_new_runner ${PROJECT_SOURCE_DIR}/examples/emit/run_exported.c)
foreach(runner release_old_runner release_new_runner)
  # The inherited options are for the C++ compiler.
  set_target_properties(${runner} PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
  target_link_libraries(${runner} PRIVATE OpenCL::OpenCL ${LAMINA_CJSON})
endforeach()
lamina_add_test_command(release_export_test python3 ${release}/export_test.py $<TARGET_FILE:release_export>
                        $<TARGET_FILE:release_old_runner> $<TARGET_FILE:release_new_runner>)
