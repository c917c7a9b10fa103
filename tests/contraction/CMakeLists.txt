lamina_add_test(contraction_test SOURCES float_test.cpp integer_test.cpp)
