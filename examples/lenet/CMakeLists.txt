if(NOT TARGET example_backends)
  return()
endif()
add_library(lenet_network STATIC dataset.cpp float_network.cpp int8_network.cpp parameters.cpp)
target_link_libraries(lenet_network PUBLIC example_backends)
# Beside the tests no core is idle, so compiling the emitters once is quicker.
set_target_properties(lenet_network PROPERTIES UNITY_BUILD ${LAMINA_BUILD_TESTS})

find_package(CLI11 CONFIG QUIET)
if(NOT CLI11_FOUND)
  lamina_skip("the LeNet example" CLI11)
  return()
endif()
add_executable(lenet main.cpp)
target_link_libraries(lenet PRIVATE lenet_network CLI11::CLI11)
target_compile_definitions(lenet PRIVATE LENET_DATA_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/data")
lamina_cold_sources(main.cpp)

lamina_add_test_command(lenet_example python3 ${CMAKE_CURRENT_SOURCE_DIR}/test_lenet.py $<TARGET_FILE:lenet>)
