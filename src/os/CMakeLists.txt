croft_layer(croft_os)
