package probes_test

// awkwardPassword has every character that ends a part of a URL.
const awkwardPassword = "p@ss/w:rd#%?+ x"
