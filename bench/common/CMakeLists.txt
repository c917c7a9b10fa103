# What a library of layers is linked with, so that library.py can call them. There is one for each device.
function(lamina_add_bench_calls device source emitter)
  add_library(bench_calls_${device} OBJECT calls.cpp ${source})
  target_link_libraries(bench_calls_${device} PUBLIC ${emitter})
  target_include_directories(bench_calls_${device} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  set_target_properties(bench_calls_${device} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
endfunction()

if(LAMINA_OPENCL)
  lamina_add_bench_calls(gpu opencl_device.cpp lamina::opencl)
  target_compile_definitions(bench_calls_gpu PUBLIC BENCH_OPENCL CL_HPP_ENABLE_EXCEPTIONS)
endif()
if(LAMINA_KOKKOS)
  lamina_add_bench_calls(cpu kokkos_device.cpp lamina::kokkos)
endif()

# lamina_add_bench_library(NAME cpu|gpu SOURCE...): a library for library.py. It exports only its C functions, so
# that several builds of Lamina can be loaded into one process.
function(lamina_add_bench_library name device)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE bench_calls_${device})
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden
                                           LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endfunction()
