// Registers the first two frames of a sequence or, without an argument, two views of a generated room.

#include <iostream>

#include "data/pair_list.h"
#include "models/registration.h"

int main(int count, char** arguments) {
  using namespace posegrad;
  const data::ListedPair pair =
      count > 1 ? data::pairs_along(data::read_sequences(arguments[1])[0], {1}, 1 << 30).at(0)
                : data::demo_pair();
  const models::Registrar registrar;
  const models::Registration result = registrar(pair.target(), pair.source());
  std::cout << "target_from_source:\n" << result.target_from_source.matrix() << '\n' << result.reason << '\n';
  return result.status == Status::ok ? 0 : 1;
}
