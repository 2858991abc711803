document.title = "Spanloft";
