"""Operations in Earth orbit: keeping a station, and avoiding a collision."""
