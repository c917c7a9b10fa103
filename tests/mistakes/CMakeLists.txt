# The twins that must compile.
add_library(mistakes_corrected OBJECT long_schedule.cpp mistakes.cpp work_items.cpp)
target_link_libraries(mistakes_corrected PRIVATE lamina::core)
target_compile_options(mistakes_corrected PRIVATE -O0)

set(compile ${CMAKE_CXX_COMPILER} -std=c++20
            "-I$<JOIN:$<TARGET_PROPERTY:mistakes_corrected,INCLUDE_DIRECTORIES>,$<SEMICOLON>-I>")
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  list(APPEND compile -ferror-limit=0 -fconstexpr-steps=8000000)
endif()
list(JOIN compile "$<SEMICOLON>" compile)
foreach(name mistakes work_items long_schedule)
  lamina_add_test_command(refuses_${name} ${CMAKE_COMMAND} "-DCOMPILE=${compile}"
                          -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp
                          -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_errors.cmake)
endforeach()
