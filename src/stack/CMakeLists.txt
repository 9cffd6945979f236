croft_layer(croft_stack croft_os)
