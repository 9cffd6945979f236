croft_layer(croft_alloc croft_pages)
