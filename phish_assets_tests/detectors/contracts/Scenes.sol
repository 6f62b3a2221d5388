// SPDX-License-Identifier: MIT
// Contracts for test_on_anvil.py. bytecode.json holds what `solcjs --optimize --bin Scenes.sol` 0.8.26 makes of them.
pragma solidity 0.8.26;

contract Token {
    event Transfer(address indexed from, address indexed to, uint256 value);
    event Approval(address indexed owner, address indexed spender, uint256 value);

    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;

    function give(address to, uint256 value) external {
        balanceOf[to] += value;
        emit Transfer(address(0), to, value);
    }

    function approve(address spender, uint256 value) external returns (bool) {
        allowance[msg.sender][spender] = value;
        emit Approval(msg.sender, spender, value);
        return true;
    }

    function transfer(address to, uint256 value) external returns (bool) {
        return move(msg.sender, to, value);
    }

    function transferFrom(address from, address to, uint256 value) external returns (bool) {
        allowance[from][msg.sender] -= value;
        return move(from, to, value);
    }

    function move(address from, address to, uint256 value) private returns (bool) {
        balanceOf[from] -= value;
        balanceOf[to] += value;
        emit Transfer(from, to, value);
        return true;
    }
}

contract Drainer {
    struct Call {
        address target;
        bytes data;
    }

    function multicall(Call[] calldata calls) external {
        for (uint256 i; i < calls.length; i++) {
            (bool done,) = calls[i].target.call(calls[i].data);
            require(done);
        }
    }

    // Its call data shows no transfer: only the logs do.
    function drain(Token token, address victim, address operator, address affiliate) external {
        uint256 all = token.balanceOf(victim);
        token.transferFrom(victim, operator, all / 5);
        token.transferFrom(victim, affiliate, all - all / 5);
    }
}

contract Lure {
    function SecurityUpdate() external payable {}

    function mint(uint256) external payable {}
}

contract Forger {
    event Transfer(address indexed from, address indexed to, uint256 value);

    function forge(address from, address to, uint256 value) external {
        emit Transfer(from, to, value);
    }
}

contract Collection {
    event Transfer(address indexed from, address indexed to, uint256 indexed id);

    address[] public ownerOf;

    function mint(uint256 count) external payable {
        for (uint256 i; i < count; i++) {
            emit Transfer(address(0), msg.sender, ownerOf.length);
            ownerOf.push(msg.sender);
        }
    }
}

contract Pool {
    // Anyone may fill the trader's order, as on an exchange with solvers.
    function swap(address trader, Token sold, Token bought, uint256 value) external {
        sold.transferFrom(trader, address(this), value);
        bought.transfer(trader, value);
    }
}
