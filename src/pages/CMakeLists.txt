croft_layer(croft_pages croft_os)
