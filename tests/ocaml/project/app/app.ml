let () = Hooks.report (); Dynlink.loadfile Sys.argv.(1); Hooks.report ()
