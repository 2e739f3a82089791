let () = Gc.compact (); Hooks.known := Shapes.Oblong (4, 5) :: !Hooks.known
